chapter: missing-ratings
title: Students’ ratings of lecturers at ETH Zurich, from 1 to 5
question: Which lecturers do students rate highest, once we allow for who rated them?
description: >-
  The data are real. Students at ETH Zurich rated their lectures from 1 for poor to 5 for very
  good. Some students are harder to please than others, and each lecturer meets different ones, so
  a plain average is not a fair comparison. The lecturers are known only by number. A service
  lecture is one given for a department other than the lecturer’s own.
files:
  - path: insteval/insteval.parquet
    publisher: ETH Zurich, by way of the R package lme4
    licence: GPL-2.0-or-later
sources:
  data: insteval/insteval.parquet
parameters:
  rating: stars
  rater: student
  item: lecturer
  predictors: [service]
  labels: [service=Service lecture]
  row_name: [response, responses]
  rater_name: [student, students]
  item_name: [lecturer, lecturers]
