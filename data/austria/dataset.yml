chapter: flows
title: Migration between the nine regions of Austria, 2006
question: How much does distance deter a move of home between Austria’s regions?
description: >-
  The data are moves of home between the nine regions of Austria in 2006, from Taylor Oshan’s primer
  on spatial interaction models. Moves within a region were not recorded, so those rows are left out.
files:
  - path: austria/austria.csv
    url: https://raw.githubusercontent.com/pysal/spint/81d67276e078c0b0df81fbec8826a0e9275e964e/spint/primer/austria.csv
    sha256: dd4624049066d056c98be6e1aab333c493cd42968259afc730541d65e0f2bbf3
    publisher: Taylor Oshan, the SpInt primer (2016)
    licence: BSD 3-Clause, the licence of its repository
  - path: austria/austria.dbf
    url: https://raw.githubusercontent.com/pysal/spint/81d67276e078c0b0df81fbec8826a0e9275e964e/spint/primer/austria.dbf
    sha256: d052fc5a1e177fbd6eda3658b4170850c4971ef9ad0c9e3ede5921215b37e0c9
    publisher: Taylor Oshan, the SpInt primer (2016)
    licence: BSD 3-Clause, the licence of its repository
  - path: austria/austria.prj
    url: https://raw.githubusercontent.com/pysal/spint/81d67276e078c0b0df81fbec8826a0e9275e964e/spint/primer/austria.prj
    sha256: d1a3e40b9bb1272aec2fa1d517395cba86b007685ebfa7ae4e5d9cb5109cc98d
    publisher: Taylor Oshan, the SpInt primer (2016)
    licence: BSD 3-Clause, the licence of its repository
  - path: austria/austria.shp
    url: https://raw.githubusercontent.com/pysal/spint/81d67276e078c0b0df81fbec8826a0e9275e964e/spint/primer/austria.shp
    sha256: fd6b1815141952a4c2b34b1c0fb3624ce01a040b6c63700664501f795b5c484d
    publisher: Taylor Oshan, the SpInt primer (2016)
    licence: BSD 3-Clause, the licence of its repository
  - path: austria/austria.shx
    url: https://raw.githubusercontent.com/pysal/spint/81d67276e078c0b0df81fbec8826a0e9275e964e/spint/primer/austria.shx
    sha256: 19c70316104858af81d70e699e41fdc00b339c9f82cc812ae8a35321026c842e
    publisher: Taylor Oshan, the SpInt primer (2016)
    licence: BSD 3-Clause, the licence of its repository
sources:
  data: austria/austria.csv
  places: austria/austria.shp
parameters:
  origin: Origin
  destination: Destination
  count: Data
  distance: [Dij]
  place_id: NUTS_ID
  round_trips: false
  area_name: Austria
  trip_word: move
  place_word: region
  period_names: ["2006", the next year]
  labels: [Dij=Distance (km)]
companions:
  places: [place_id]
published:
  - {figure: "Unconstrained: constant", value: unconstrained_constant, printed: "-8.018228"}
  - {figure: "Unconstrained: origin mass", value: unconstrained_origin_mass, printed: "0.869316"}
  - {figure: "Unconstrained: destination mass", value: unconstrained_destination_mass, printed: "0.891445"}
  - {figure: "Unconstrained: distance", value: unconstrained_distance, printed: "-0.00622938"}
  - {figure: "Unconstrained: AIC", value: unconstrained_aic, printed: "20122.07"}
  - {figure: "Production-constrained: destination mass", value: production_destination_mass, printed: "0.902854"}
  - {figure: "Production-constrained: distance", value: production_distance, printed: "-0.0072617"}
  - {figure: "Production-constrained: AIC", value: production_aic, printed: "15841.25"}
  - {figure: "Attraction-constrained: origin mass", value: attraction_origin_mass, printed: "0.900372"}
  - {figure: "Attraction-constrained: distance", value: attraction_distance, printed: "-0.00695034"}
  - {figure: "Attraction-constrained: AIC", value: attraction_aic, printed: "15982.31"}
  - {figure: "Doubly constrained: distance", value: doubly_distance, printed: "-0.00791533"}
  - {figure: "Doubly constrained: SRMSE", value: doubly_srmse, printed: "0.3793"}
  - {figure: "Doubly constrained, power decay: SRMSE", value: power_srmse, printed: "0.2777"}
