data: {path: rows.csv, target: grade, id: patient, drop: [size]}
evaluation: {split: holdout, repeats: 1}
history: {every: 50}
models:
  - {kind: nlda, hidden: [3], parts: [network, additive, linear, products, radial]}
  - {name: simple, kind: nlda, parts: [additive, radial]}
  - {kind: logistic, sensitivity: 0.9}
