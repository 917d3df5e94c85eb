chapter: compactness
title: New York City’s council districts, under the plans of 2013 and 2023
question: Did redistricting bring the people of New York’s council districts closer together?
description: >-
  New York redraws its 51 council districts after each census. We compare the plan of 2023 with
  that of 2013, which it replaced. The boundaries are the city’s own, cut to the shoreline, and
  districts are matched by their numbers. The people are the same under both plans: the US Census
  Bureau’s estimates for 177 ZIP areas, from 2018 to 2022. So any change in the distance between
  them comes from the lines alone. ZIP areas are coarse, and the counts that they give for a
  district are not its census population.
files:
  - path: council-districts/plans.parquet
    publisher: New York City Districting Commission
    licence: MIT (as packaged)
  - path: new-york-los-angeles/new-york.parquet
    publisher: US Census Bureau; City of New York (boundaries); GeoNames (names)
    licence: Public domain; MIT (boundaries, as packaged); CC BY 4.0 (names)
sources:
  data: council-districts/plans.parquet
  people: new-york-los-angeles/new-york.parquet
parameters:
  name: district
  by: plan
  weight: population
companions:
  people: [weight]
