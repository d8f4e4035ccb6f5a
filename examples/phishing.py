"""Train an online model on river's Phishing data, score its stream on workers, and merge."""

from concurrent.futures import ProcessPoolExecutor

from river import datasets, linear_model, preprocessing

import streamscore as ss

WORKERS, BATCH = 4, 64


def predictions():
    """Predict each site before learning from it, as a model in production would."""
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for features, is_phishing in datasets.Phishing():
        yield is_phishing, model.predict_proba_one(features)[True]
        model.learn_one(features, is_phishing)


def score(shard):
    metrics = ss.BinaryMetrics()
    for start in range(0, len(shard), BATCH):
        labels, scores = zip(*shard[start : start + BATCH], strict=True)
        metrics.update(labels, scores)
    return metrics


if __name__ == "__main__":
    stream = list(predictions())
    with ProcessPoolExecutor(WORKERS) as pool:
        merged = sum(pool.map(score, [stream[i::WORKERS] for i in range(WORKERS)]))
    print(merged.report())
