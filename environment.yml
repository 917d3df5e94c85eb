# Everything, Word and EPUB included:  micromamba create -f environment.yml  (or conda env create)
name: citybook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - quarto=1.9
  - pip:
      - --constraint constraints.txt
      - --editable .[test]
