# Two rare thyroid conditions among 7200 patients: 3772 train the models, and 3428 test them.
data: thyroid
evaluation:
  repeats: 1
models:
  - {name: linear, kind: fisher}
  - {name: logistic, kind: logistic}
  - {name: net, kind: nlda}
