seed_everything: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 3
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: null
  enable_checkpointing: false
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  network:
    class_path: lightning_vqa.networks.Linear
    init_args:
      inputs: A+Q+I
      negatives: 2
      reader: frozen
  optimizer: adamw
  learning_rate: 0.01
  weight_decay: 0.01
  schedule: one-cycle
  patience: null
data:
  source:
    class_path: lightning_vqa.sources.Table
    init_args:
      columns:
        question: null
        image: null
        answer: null
        answers: null
        choices: null
        id: null
        image_id: null
        group: null
        split: null
        type: null
        story: null
      answer_is: null
      image_folder: null
      metric: exact
  root: tiny
  image_encoder: timm/resnet18.a1_in1k,size=64
  text_encoder:
  - train
  image_scaling: standard
  batch_size: 256
  train_on_val: 0.0
  skip_bad_images: false
out: null
resume: null
init: null
wandb: false
blind_baseline: null
push_to_hub: null
public: false
