chapter: site-similarity
title: ZIP areas and health facilities of New York City and Los Angeles County
description: >-
  The origin is New York City and the target is Los Angeles County. People, incomes, homes and
  travel come from the US Census Bureau’s American Community Survey (five-year estimates to 2022),
  by ZIP code, with place names from GeoNames. A second layer holds the Internal Revenue Service’s
  counts of tax returns and wages for 2008, and a third the positions of hospitals, clinics and
  urgent care centres, from the Synthea project’s lists of real providers. New York’s boundaries
  are the city’s own. Those of Los Angeles are approximate: we have only a point for each ZIP code,
  so we give it the land that is nearer to that point than to any other, clipped to the county and
  limited to one and a half times its true land area. A density there can be out by a half, and
  more in a few places. These data have no sales, so the median value of a home stands in as the
  outcome to be forecast.
files:
  - path: new-york-los-angeles/new-york.parquet
    publisher: US Census Bureau; City of New York (boundaries); GeoNames (names)
    licence: Public domain; MIT (boundaries, as packaged); CC BY 4.0 (names)
  - path: new-york-los-angeles/los-angeles.parquet
    publisher: US Census Bureau; GeoNames (names)
    licence: Public domain; CC BY 4.0 (names)
  - path: new-york-los-angeles/tax-returns.parquet
    publisher: US Internal Revenue Service
    licence: Public domain; MIT (as packaged)
  - path: new-york-los-angeles/health-facilities.csv
    publisher: The MITRE Corporation (Synthea)
    licence: Apache 2.0
  - path: new-york-los-angeles/sites.csv
    publisher: The citybook authors
    licence: MIT
sources:
  data: new-york-los-angeles/new-york.parquet
  target: new-york-los-angeles/los-angeles.parquet
  layers: [new-york-los-angeles/tax-returns.parquet]
  points: [new-york-los-angeles/health-facilities.csv]
  sites: new-york-los-angeles/sites.csv
parameters:
  extensive: [population, tax_returns]
  intensive:
    - median_age
    - avg_household_size
    - pct_bachelors_or_higher
    - median_household_income
    - wages_per_return
    - pct_below_poverty
    - pct_owner_occupied
    - pct_multi_family
    - pct_no_vehicles
    - mean_travel_time_to_work_minutes
  outcome: median_home_value
  population: population
  category: category
  radius: 2
  place_id: zip
  name: name
  origin_name: New York
  target_name: Los Angeles
  labels:
    - population=People
    - tax_returns=Tax returns
    - median_age=Median age
    - avg_household_size=Household size
    - pct_bachelors_or_higher=Graduates (%)
    - median_household_income=Income ($)
    - wages_per_return=Wages ($)
    - pct_below_poverty=In poverty (%)
    - median_home_value=home value ($)
    - pct_owner_occupied=Owner-occupied (%)
    - pct_multi_family=Flats (%)
    - pct_no_vehicles=No car (%)
    - mean_travel_time_to_work_minutes=Commute (min)
companions:
  target: [target_name]
  points: [category, radius]
