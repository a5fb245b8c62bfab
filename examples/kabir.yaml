# Kabir, Nayem and Tomforde 2025: ten GANs on three large tables, for fidelity and privacy.
# The defaults are the full study, which wants a GPU. On a CPU, add --updates 1000.
# The tables are downloaded on first use. For a local copy: {use: adult, path: FILE}.
generators:
  - gan
  - ctgan
  - copula-gan
  - tabfair-gan
  - ctab-gan-plus
  - wlstm-gan
  - dp-ctgan
  - dp-wlstm-gan
  - pate-gan
  - pate-ctgan
datasets: [adult, cardio, brfss-diabetes]
tasks:
  - use: quality
    params:
      metrics:
        - sdmetrics_column_shapes
        - sdmetrics_pair_trends_all
        - validity
        - new_rows
        - dcr_ratio
        - nndr
        - detection_auc
        - membership_auc
  - {use: prediction, params: {learners: [boosting], augment: false}}
seeds: 1
