chapter: missing-ratings
title: Simulated bicycle rides on the real streets of central Helsinki
question: Which streets make a ride go badly?
description: >-
  The streets are those of central Helsinki, from OpenStreetMap. The rides, the riders and their
  ratings are simulated, and each street’s stress was drawn at random. Nothing here says what
  cycling in Helsinki is like.
files:
  - path: helsinki/streets.parquet
    publisher: OpenStreetMap contributors
    licence: ODbL-1.0
sources:
  streets: helsinki/streets.parquet
converter: citybook.ratings.simulation:commute_tables
parameters:
  rating: negative
  rater: rider
  row_name: [ride, rides]
  rater_name: [rider, riders]
  event_name: negative
