"""river's progressive validation, over all rows and over the last 200."""

from river import datasets, evaluate, linear_model, metrics, preprocessing, utils

from streamscore.integrations.river import F1, ROCAUC

for metric in (ROCAUC() + F1() + metrics.Accuracy(), utils.Rolling(ROCAUC, window_size=200)):
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    print(evaluate.progressive_val_score(datasets.Phishing(), model, metric))
