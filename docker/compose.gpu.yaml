# Workers on an NVIDIA GPU, with TensorRT. The host needs the NVIDIA Container Toolkit.
services:
  worker:
    build:
      args:
        EXTRA: gpu
    healthcheck:
      start_period: 40m # the first start builds an engine for each model
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${GPU:-0}"]
              capabilities: [gpu]
