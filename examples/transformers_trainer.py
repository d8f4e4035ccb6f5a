"""Stream a Trainer's evaluation, so that the logits of the whole set are never held."""

import tempfile

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

import streamscore as ss
from streamscore.integrations.transformers import ComputeMetrics

torch.manual_seed(0)
config = BertConfig(
    vocab_size=20, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
)
rows = [{"input_ids": ids, "labels": int(ids[0] > 9)} for ids in torch.randint(20, (600, 6))]

with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        BertForSequenceClassification(config),
        TrainingArguments(folder, batch_eval_metrics=True, learning_rate=0.01, report_to="none"),
        train_dataset=rows[:400],
        eval_dataset=rows[400:],
        compute_metrics=ComputeMetrics(ss.BinaryMetrics(score_type="logit")),
    )
    trainer.train()
    print(trainer.evaluate())
