# Kang, Ko and Ryu 2024: do bins and a converter help a GAN to keep a model of cancer mortality?
# The four converters of a GAN share one fit. For equal budgets, add --updates 1000.
generators:
  - ctgan
  - name: ctgan + random-forest
    use: ctgan
    wrap: &random-forest {use: discretise, params: {converter: random-forest}}
  - name: ctgan + catboost
    use: ctgan
    wrap: &catboost {use: discretise, params: {converter: catboost}}
  - name: ctgan + xgboost
    use: ctgan
    wrap: &xgboost {use: discretise, params: {converter: xgboost}}
  - name: ctgan + lightgbm
    use: ctgan
    wrap: &lightgbm {use: discretise, params: {converter: lightgbm}}
  - copula-gan
  - {name: copula-gan + random-forest, use: copula-gan, wrap: *random-forest}
  - {name: copula-gan + catboost, use: copula-gan, wrap: *catboost}
  - {name: copula-gan + xgboost, use: copula-gan, wrap: *xgboost}
  - {name: copula-gan + lightgbm, use: copula-gan, wrap: *lightgbm}
  - tt-gan
  - {name: tt-gan + random-forest, use: tt-gan, wrap: *random-forest}
  - {name: tt-gan + catboost, use: tt-gan, wrap: *catboost}
  - {name: tt-gan + xgboost, use: tt-gan, wrap: *xgboost}
  - {name: tt-gan + lightgbm, use: tt-gan, wrap: *lightgbm}
datasets:
  - rotterdam
  - use: colon  # All three arms, and death without its time
    where: {etype: 2}
    drop: [study, etype, time]
    arm: {column: rx, treated: [Lev, Lev+5FU], control: Obs}
    analysis: {model: logistic, outcome: status}
tasks:
  - use: prediction
    params: {learners: [random-forest, catboost, xgboost, lightgbm], augment: false}
seeds: 5
