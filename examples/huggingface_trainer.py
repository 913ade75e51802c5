"""Report calibration from a Hugging Face Trainer, with a tiny model and no download. Needs mlcc[train]."""

import tempfile

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments, set_seed

import mlcc


def compute_metrics(prediction):
    result = mlcc.evaluate(prediction.label_ids, prediction.predictions, logits=True)
    return {"map": result.map, "ece": result.ece, "ece_floor": result.ece_floor, "log_loss": result.log_loss}


set_seed(0)
# Label k is true where the text holds token k.
texts = torch.randint(12, (900, 6))
rows = [{"input_ids": text, "labels": torch.isin(torch.arange(4), text).float()} for text in texts]
config = BertConfig(
    vocab_size=12,
    hidden_size=32,
    intermediate_size=32,
    num_hidden_layers=1,
    num_attention_heads=4,
    pad_token_id=None,
    num_labels=4,
    problem_type="multi_label_classification",
)

with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        BertForSequenceClassification(config),
        TrainingArguments(
            folder,
            num_train_epochs=4,
            learning_rate=1e-2,
            per_device_train_batch_size=32,
            per_device_eval_batch_size=64,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        ),
        train_dataset=rows[:600],
        eval_dataset=rows[600:],
        compute_metrics=compute_metrics,
    )
    trainer.train()
    metrics = trainer.evaluate()
print(f"mAP {metrics['eval_map']:.3f}, ECE {metrics['eval_ece']:.4f}")
