data: {path: rows.csv, target: ill, group: patient, drop: [size, grade, months, died], subgroups: [ward]}
evaluation: {split: holdout, repeats: 1}
history: {every: 50}
models:
  - {name: default, kind: nlda, hidden: [3], parts: [network, additive, linear, trees, radial], sensitivity: 0.8}
  - {name: plain, kind: logistic, penalty: 0}
  - {name: shifted, kind: additive, priors: {"0": 0.9, "1": 0.1}}
  - {kind: fisher}
