data: {path: rows.csv, target: size, time: day, missing: -999, drop: [ill, patient, site]}
evaluation: {split: holdout, repeats: 1}
models:
  - {kind: committee, neurons: 8, members: 2}
  - {kind: mean}
