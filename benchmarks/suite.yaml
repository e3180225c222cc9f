# The default beside its peers: nlda train benchmarks/suite.yaml --set 'data.path=FOLDER/*.csv.gz'
data:
  - {path: suite/*.csv.gz, task: classification, independent: true}
evaluation: {folds: 3, splitter: sklearn, baseline: catboost}
models:
  - {kind: nlda}
  - {name: catboost, kind: sklearn, estimator: catboost.CatBoostClassifier, params: {random_state: 0}}
  - {name: lightgbm, kind: sklearn, estimator: lightgbm.LGBMClassifier}
  - name: logistic
    kind: sklearn
    estimator: LogisticRegressionCV
    params: {Cs: [0.001, 0.0052, 0.027, 0.14, 0.72, 3.7, 19, 100], scoring: neg_log_loss, max_iter: 1000}
