accelerator: auto # auto, cpu or cuda
devices: 1 # Processes that share each batch, with DDP: one for each GPU.
max_epochs: 4
max_steps: null
accumulate_grad_batches: 1 # Batches in one step.
gradient_clip_val: null
gradient_clip_algorithm: norm # norm or value
shuffle: 0.2 # 0 keeps examples in time order; 1 shuffles them fully.
group_by: [] # Keep examples of one session, or of one topic, in a batch: [session,topic].
monitor: mrr@20 # The validation metric that picks the epoch.
patience: 3 # Stop after this many epochs without a better one; null never stops.
progress: true
compile: false # Train the layers under torch.compile, which needs a C++ compiler or Triton.
