# Privacy against utility on Adult. The domain is that of the table's public description.
generators:
  - {use: mst, sweep: {epsilon: [1, 3, 10]}}
  - {use: aim, sweep: {epsilon: [1, 3, 10]}}
  - {use: dp-ctgan, sweep: {epsilon: [1, 3, 10]}}
  - {use: dp-wlstm-gan, sweep: {epsilon: [1, 3, 10]}}
  - {use: dp-ctab-gan-plus, sweep: {epsilon: [1, 3, 10]}}
  - {use: pate-gan, sweep: {epsilon: [1, 3, 10]}}
  - {use: pate-ctgan, sweep: {epsilon: [1, 3, 10]}}
datasets:
  - use: adult
    columns:
      age: {kind: integer, min: 16, max: 100}
      workclass:
        kind: categorical
        nullable: true
        levels: [Federal-gov, Local-gov, Never-worked, Private, Self-emp-inc, Self-emp-not-inc,
          State-gov, Without-pay]
      fnlwgt: {kind: integer, min: 0, max: 1500000}
      education:
        kind: categorical
        levels: [10th, 11th, 12th, 1st-4th, 5th-6th, 7th-8th, 9th, Assoc-acdm, Assoc-voc,
          Bachelors, Doctorate, HS-grad, Masters, Preschool, Prof-school, Some-college]
      education-num: {kind: integer, min: 1, max: 16}
      marital-status:
        kind: categorical
        levels: [Divorced, Married-AF-spouse, Married-civ-spouse, Married-spouse-absent,
          Never-married, Separated, Widowed]
      occupation:
        kind: categorical
        nullable: true
        levels: [Adm-clerical, Armed-Forces, Craft-repair, Exec-managerial, Farming-fishing,
          Handlers-cleaners, Machine-op-inspct, Other-service, Priv-house-serv, Prof-specialty,
          Protective-serv, Sales, Tech-support, Transport-moving]
      relationship:
        kind: categorical
        levels: [Husband, Not-in-family, Other-relative, Own-child, Unmarried, Wife]
      race:
        kind: categorical
        levels: [Amer-Indian-Eskimo, Asian-Pac-Islander, Black, Other, White]
      sex:
        kind: categorical
        levels: [Female, Male]
      capital-gain: {kind: integer, min: 0, max: 100000}
      capital-loss: {kind: integer, min: 0, max: 5000}
      hours-per-week: {kind: integer, min: 0, max: 100}
      native-country:
        kind: categorical
        nullable: true
        levels: [Cambodia, Canada, China, Columbia, Cuba, Dominican-Republic, Ecuador,
          El-Salvador, England, France, Germany, Greece, Guatemala, Haiti, Holand-Netherlands,
          Honduras, Hong, Hungary, India, Iran, Ireland, Italy, Jamaica, Japan, Laos, Mexico,
          Nicaragua, Outlying-US(Guam-USVI-etc), Peru, Philippines, Poland, Portugal, Puerto-Rico,
          Scotland, South, Taiwan, Thailand, Trinadad&Tobago, United-States, Vietnam, Yugoslavia]
      income:
        kind: categorical
        levels: ["<=50K", ">50K"]
tasks:
  - use: quality
    params:
      metrics: [sdmetrics_column_shapes, sdmetrics_pair_trends_all, detection_auc]
  - {use: prediction, params: {learners: [boosting], augment: false}}
seeds: 1
