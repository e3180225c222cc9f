data: {path: rows.csv, target: grade, id: patient, drop: [size]}
evaluation: {split: holdout, repeats: 1}
models:
  - {kind: nlda, hidden: [3], members: 1}
