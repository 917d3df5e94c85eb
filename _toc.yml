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
      - file: chapters/muscatine  # a second run of missing-ratings: see editions/default.yml
  - caption: Reference
    chapters:
      - file: chapters/your-data
      - file: chapters/parameters
      - file: chapters/library
      - file: chapters/provenance
      - file: chapters/bibliography
