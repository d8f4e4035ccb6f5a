"""Stream a Trainer's evaluation, so that the logits of the whole set are never held."""

import tempfile

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainingArguments,
)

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

# A causal language model, which learns to count.
config = GPT2Config(vocab_size=20, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
counting = (torch.randint(20, (300, 1)) + torch.arange(6)) % 20
rows = [{"input_ids": ids, "labels": ids} for ids in counting]
tokens = ss.MulticlassMetrics(config.vocab_size, score_type="logit", ranking=False)

with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        GPT2LMHeadModel(config),
        TrainingArguments(folder, batch_eval_metrics=True, learning_rate=0.01, report_to="none"),
        train_dataset=rows[:200],
        eval_dataset=rows[200:],
        compute_metrics=ComputeMetrics(tokens, ["accuracy", "perplexity"], shift=True),
    )
    trainer.train()
    print(trainer.evaluate())
