chapter: flows
title: A sample of yellow-cab trips between Manhattan zones, 2018 and 2019
description: >-
  The data are a sample of New York’s yellow-cab trips, 10,000 from each month of 2018 and 2019,
  published by the city’s Taxi and Limousine Commission. We keep the trips that start and end in
  Manhattan. The sampling fixes each month’s total, so we are forecasting how the trips are shared
  among the pairs, and cannot see whether taxi travel as a whole rose or fell. The scenario is
  made up: a tunnel under Central Park cuts the distance between the Upper West Side and four zones
  of the Upper East Side by 30%.
files:
  - path: manhattan-taxi/trips-2018.parquet
    publisher: NYC Taxi and Limousine Commission
    licence: Apache 2.0
  - path: manhattan-taxi/trips-2019.parquet
    publisher: NYC Taxi and Limousine Commission
    licence: Apache 2.0
  - path: manhattan-taxi/zones.parquet
    publisher: NYC Taxi and Limousine Commission
    licence: Apache 2.0
  - path: manhattan-taxi/tunnel.csv
    publisher: Made up for this book
    licence: MIT
sources:
  scenario: manhattan-taxi/tunnel.csv
  data: [manhattan-taxi/trips-2018.parquet, manhattan-taxi/trips-2019.parquet]
  places: manhattan-taxi/zones.parquet
parameters:
  origin: pickup_zone
  destination: dropoff_zone
  time: pickup_time
  split: "2019-01-01"
  place_id: zone_id
  distance: [straight, grid]
  grid_bearing: 29
  area_name: Manhattan
  trip_word: taxi trip
  place_word: zone
companions:
  places: [place_id]
