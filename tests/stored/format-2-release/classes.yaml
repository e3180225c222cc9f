data: {path: rows.csv, target: ill, group: patient, drop: [size, day]}
evaluation: {split: holdout, repeats: 1}
history: {every: 50}
models:
  - {name: default, kind: nlda, hidden: [3], parts: [network, additive, linear, products, radial], sensitivity: 0.8}
  - {name: shifted, kind: logistic, priors: {"0": 0.9, "1": 0.1}}
  - {name: thesis, kind: nlda, hidden: [2], penalty: 0, members: 1, epochs: 10, rule: nearest-mean}
  - {name: lone, kind: nlda, hidden: [2], members: 2}
  - {kind: fisher, costs: {"0": {"1": 4}}}
  - {kind: mlp, hidden: [2], members: 1}
  - {kind: op-elm, neurons: 8}
  - {kind: majority}
