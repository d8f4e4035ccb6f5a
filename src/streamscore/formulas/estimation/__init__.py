"""The labels that served rows may turn out to have, going by a labelled reference.

``strata`` cuts a class's bins into a few hundred ranges of scores. ``reference`` fits two things to
a reference's strata: the chance of a positive (``curve``, or ``related`` for many classes at once,
both built on ``axis`` and ``posterior``), and in a multiclass task the chance of being the
prediction (``highest``). ``runs`` labels the served strata many times over from one table of
``noise``, ``one_label`` ties the classes of a multiclass task together, and ``draws`` lays the
result out as states, from which the usual formulas read any metric. ``untested`` finds the served
scores for which hardly any real labels have come.
"""
