format: jb-book
root: chapters/index
parts:
  - caption: Before you start
    chapters:
      - file: chapters/primer
  - caption: The five models
    numbered: true
    chapters:
      - file: chapters/flows
      - file: chapters/site-similarity
      - file: chapters/taxi-hierarchy
      - file: chapters/missing-ratings
      - file: chapters/compactness
  - caption: Case studies  # second runs of those notebooks: see editions/default.yml
    numbered: true
    chapters:
      - file: chapters/auckland
      - file: chapters/insteval
      - file: chapters/muscatine
      - file: chapters/council-districts
  - caption: Reference
    chapters:
      - file: chapters/your-data
      - file: chapters/parameters
      - file: chapters/library
      - file: chapters/provenance
      - file: chapters/bibliography
