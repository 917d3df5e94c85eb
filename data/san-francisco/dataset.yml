chapter: flows
title: Bike-share trips between 42 San Francisco stations, 2015 and 2016
question: Can any model forecast next year’s bike trips better than this year’s counts do?
description: >-
  The data are bike trips between the stations of Bay Area Bike Share in San Francisco, as Dani
  Arribas-Bel prepared them. “2015” is the year to August 2015, and “2016” is the year after it.
  Each pair has its route through the streets, and the climb and descent along that route.
files:
  - path: san-francisco/flows.geojson
    url: https://raw.githubusercontent.com/darribas/spa_notes/89a1fca22d4776a70e10b6c574d2dafa39ab1ef2/sf_bikes/flows.geojson
    sha256: 7e9c1a63b28e8668585488b02a73e383a2b5aec1ef257664c19a473eec85b14f
    publisher: Bay Area Bike Share, prepared by Dani Arribas-Bel
    licence: CC BY-NC-SA 4.0
sources:
  data: san-francisco/flows.geojson
parameters:
  origin: orig
  destination: dest
  count: trips15
  next_count: trips16
  distance: [straight_dist, street_dist]
  predictors: [total_up, total_down]
  route: ["39", "48"]
  area_name: San Francisco
  trip_word: bike trip
  place_word: station
  period_names: ["2015", "2016"]
  labels:
    - straight_dist=Straight distance (m)
    - street_dist=Street distance (m)
    - total_up=Climb (m)
    - total_down=Descent (m)
published:
  - {figure: "RMSE, OLS", value: rmse_ols, printed: "323.6135"}
  - {figure: "RMSE, Poisson", value: rmse_poisson, printed: "320.8962"}
  - {figure: "RMSE, fixed effects", value: rmse_fixed_effects, printed: "254.4468"}
  - {figure: "RMSE, fixed effects with street distance", value: rmse_second_distance, printed: "256.2197"}
  - {figure: "RMSE, last year’s counts", value: rmse_last_counts, printed: "131.0228"}
  - {figure: "Straight distance, standardised", value: first_distance_coefficient, printed: "-0.07820014"}
  - {figure: Its model-based standard error, value: first_distance_model_error, printed: "0.002683052"}
  - {figure: "Street distance, standardised", value: second_distance_coefficient, printed: "-0.09961619"}
  - {figure: Its model-based standard error, value: second_distance_model_error, printed: "0.002688731"}
  - {figure: R² of OLS, value: ols_r_squared, printed: "0.02"}
