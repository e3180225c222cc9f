data: {path: rows.csv, target: ill, group: patient, drop: [size, day, site]}
evaluation: {split: holdout, repeats: 1}
models:
  - {kind: logistic}
