# What every build starts from. A file given with --params is applied on top of it.
auckland:
  notebook: taxi-hierarchy
  title: "Case study: a week on foot in Auckland"
  data: auckland
insteval:
  notebook: missing-ratings
  title: "Case study: a league table of lecturers"
  data: insteval
muscatine:
  notebook: missing-ratings
  title: "Case study: real nonresponse in Muscatine"
  data: muscatine
council-districts:
  notebook: compactness
  title: "Case study: redrawing New York’s council districts"
  data: council-districts
