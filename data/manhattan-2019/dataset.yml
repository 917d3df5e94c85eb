chapter: taxi-hierarchy
title: Every yellow-cab pickup in Manhattan in 2019, by hour
description: >-
  The data are the yellow-cab pickups that New York’s Taxi and Limousine Commission published for
  2019, counted by clock hour in the 69 taxi zones of Manhattan.
files:
  - path: manhattan-2019/201901-202012-NYCtaxi-outflow.npz
    url: https://raw.githubusercontent.com/Evens1sen/Deep-NYC-Taxi-Bike/097aa2d8177392339b089ed940c6ccc2d469dd97/data-NYCTaxi/60min/201901-202012-NYCtaxi-outflow.npz
    sha256: 2fc6d08b4e8e039a1e1911a02ba0bf079be10322358f07cd71330113d7e3a27a
    publisher: NYC TLC yellow trips, aggregated by the repo authors (ITSC 2022 paper)
    licence: none stated in repo
  - path: manhattan-2019/manhattan_zones.csv
    url: https://raw.githubusercontent.com/Evens1sen/Deep-NYC-Taxi-Bike/097aa2d8177392339b089ed940c6ccc2d469dd97/data-NYCZones/zones/manhattan_zones.csv
    sha256: 8b06eb185812d95c19a84951861b9a40a16672b522694238ff364cd369e850ec
    publisher: NYC TLC zones, index by the repo authors
    licence: none stated in repo
  - path: manhattan-2019/taxi_zones.dbf
    url: https://raw.githubusercontent.com/toddwschneider/nyc-taxi-data/c65ad8332a44f49770644b11576c0529b40bbc76/shapefiles/taxi_zones/taxi_zones.dbf
    sha256: 8aada81ec3f00bdfdf1f7c21302d0f7f45d1b99e8f8b1f60e40ef9180c42a523
    publisher: NYC TLC
    licence: repo MIT; none stated for data
  - path: manhattan-2019/taxi_zones.prj
    url: https://raw.githubusercontent.com/toddwschneider/nyc-taxi-data/c65ad8332a44f49770644b11576c0529b40bbc76/shapefiles/nyct2010_15b/nyct2010.prj
    sha256: 496a9166511a534dc8eff570dac27cdc91c817fe605e463b7ca70b25e94fbfd9
    publisher: NYC Dept of City Planning
    licence: repo MIT; none stated for data
  - path: manhattan-2019/taxi_zones.shp
    url: https://raw.githubusercontent.com/toddwschneider/nyc-taxi-data/c65ad8332a44f49770644b11576c0529b40bbc76/shapefiles/taxi_zones/taxi_zones.shp
    sha256: 70a5ec90bf0b6a4609b0846638e5331fee861830633cf29c4f6ed846d5d4c2ea
    publisher: NYC TLC
    licence: repo MIT; none stated for data
  - path: manhattan-2019/taxi_zones.shx
    url: https://raw.githubusercontent.com/toddwschneider/nyc-taxi-data/c65ad8332a44f49770644b11576c0529b40bbc76/shapefiles/taxi_zones/taxi_zones.shx
    sha256: 830c7309d34c9a617757a3c821f9fc3868c9442a239ea855cd4e49f3b566597c
    publisher: NYC TLC
    licence: repo MIT; none stated for data
sources:
  zones: manhattan-2019/taxi_zones.shp
converter: citybook.inputs.converters.manhattan_2019:convert
parameters:
  time: hour
  zone: zone
  count: pickups
  zone_id: LocationID
  timezone: America/New_York
  holidays: [US]
companions:
  zones: [zone_id]
