# Every parameter of format version 1, with numbers at a limit. Never edit this file.
seed: 1_000
flows:
  data: rows.csv
  origin: a
  destination: a
  origin_xy: [a, b]
  destination_xy: [a, b]
  count: a
  next_count: a
  time: a
  split: 2019-01-31
  distance: [a, b]
  predictors: [a, b]
  places: rows.csv
  place_id: a
  absent: unobserved
  round_trips: yes
  grid_bearing: 180
  cell_km: 5000
  drift: 3
  route: [a, b]
  highlight: a
  tiles: a
  area_name: a
  trip_word: a
  place_word: a
  period_names: [a, b]
  labels: [a, b]
  timezone: America/New_York
  layer: a
  encoding: cp1252
  decimal: comma
  date_order: mdy
  sheet: a
site-similarity:
  data: rows.csv
  target: rows.csv
  site: -73.99,40.75
  site_id: [a, b]
  sites: rows.csv
  extensive: [a, b]
  intensive: [a, b]
  population: a
  layers: [rows.csv]
  points: [rows.csv]
  category: a
  radius: 100
  zoom: 23
  min_cover: 1
  log: [a, b]
  log_skewed: yes
  weights: [a, b]
  components: 100
  members: 2000
  whiten: yes
  top: 100
  place_id: a
  name: a
  labels: [a, b]
  origin_name: a
  target_name: a
  tiles: a
  layer: a
  target_layer: a
  encoding: cp1252
  decimal: comma
  sheet: a
taxi-hierarchy:
  data: rows.csv
  time: a
  zone: a
  lon: a
  lat: a
  count: a
  zones: rows.csv
  zone_id: a
  layer: a
  timezone: America/New_York
  start: 2019-01-31
  end: 2019-01-31
  focus: a
  grouping: pattern
  variation: never
  encoding: cp1252
  decimal: comma
  date_order: mdy
  sheet: a
missing-ratings:
  data: rows.csv
  rating: a
  rater: a
  predictors: [a, b]
  time: a
  threshold: 1
  event: [a, b]
  unrated: [a, b]
  categorical: [a, b]
  missingness: [a, b]
  eligible: rows.csv
  key: [a, b]
  truth: rows.csv
  odds_factor: 1000
  benchmark: 1
  simulation_runs: 20000
  labels: [a, b]
  row_name: [a, b]
  rater_name: [a, b]
  event_name: a
  timezone: America/New_York
  encoding: cp1252
  decimal: comma
  date_order: mdy
  sheet: a
compactness:
  data: rows.csv
  name: a
  population: a
  layer: a
  dissolve: a
  centre: -73.99,40.75
  centre_xy: [a, b]
  baseline: a
  compare: a
  cohesion: a
  proximity: a
  area: a
  area_unit: acres
  encoding: cp1252
  decimal: comma
  sheet: a
our-town:
  notebook: flows
  title: "Case study: our town"
  data: rows.csv
