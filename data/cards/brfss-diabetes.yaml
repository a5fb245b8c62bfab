title: Diabetes in the 2015 BRFSS telephone survey
credit: US CDC; cleaned by Alex Teboul; UCI Machine Learning Repository; public domain
notes: >-
  The download is balanced by a seeded draw to 70,692 rows, whose respondents without diabetes
  differ from those of the balanced file on Kaggle. Many rows occur twice by chance.
source: uci/891
prepare: synthgrid.data.cards.prepare:brfss_diabetes
target: Diabetes_binary
sensitive: [Sex]
