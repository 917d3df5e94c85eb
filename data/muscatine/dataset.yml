chapter: missing-ratings
title: Obesity in the Muscatine Coronary Risk Factor Study, with real nonresponse
question: How many schoolchildren were obese, when a third of the check-ups were missed?
description: >-
  The data are real. The Muscatine Coronary Risk Factor Study (Woolson and Clarke 1984) set out to
  weigh and measure schoolchildren in Muscatine, Iowa, in 1977, 1979 and 1981. Each check-up that
  took place classed the child as obese or not, but many were missed. The worry is that heavier
  children were more likely to stay away. These are measurements and not opinions, yet the problem is the same:
  results repeat within a person, and some are missing for reasons that we cannot see.
files:
  - path: muscatine/muscatine.csv
    publisher: Woolson and Clarke (1984), by way of the R package geepack
    licence: GPL-3.0-or-later
sources:
  data: muscatine/muscatine.csv
parameters:
  rating: obese
  rater: child
  predictors: [age, sex, year]
  categorical: [year]
  labels: [age=Age (years), sex=Sex, year=Survey]
  row_name: [check-up, check-ups]
  rater_name: [child, children]
  rating_name: [result, results]
  missingness: [age, sex, year]
  benchmark: 0.2
  event_name: classed as obese
