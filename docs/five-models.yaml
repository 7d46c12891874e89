# Five models behind http://models/v1, of which two are loaded at a time. See models.md.
#
# It needs an image of llama-server, a GPU that time slicing offers at least five times, and a PersistentVolumeClaim named
# models with a file NAME/NAME.gguf for each. Each app is at zero until its first request, so that Torpor starts them all.
apiVersion: v1
kind: Service
metadata:
  name: models
  annotations: {torpor/models: "true"}
spec:
  ports: [{name: http, port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwen
  labels: {torpor/enabled: "true"}
  annotations: {torpor/model: qwen, torpor/pause: llama.cpp, torpor/places: "2"}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: qwen}}
  template:
    metadata: {labels: {app: qwen}}
    spec:
      volumes: [{name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}]
      containers:
        - name: server
          image: REGISTRY/llama.cpp
          args: [--host, 0.0.0.0, --models-dir, /models/qwen]
          volumeMounts: [{name: models, mountPath: /models}]
          readinessProbe: {httpGet: {path: /health, port: 8080}}
          resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gemma
  labels: {torpor/enabled: "true"}
  annotations: {torpor/model: gemma, torpor/pause: llama.cpp, torpor/places: "2"}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: gemma}}
  template:
    metadata: {labels: {app: gemma}}
    spec:
      volumes: [{name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}]
      containers:
        - name: server
          image: REGISTRY/llama.cpp
          args: [--host, 0.0.0.0, --models-dir, /models/gemma]
          volumeMounts: [{name: models, mountPath: /models}]
          readinessProbe: {httpGet: {path: /health, port: 8080}}
          resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: llama
  labels: {torpor/enabled: "true"}
  annotations: {torpor/model: llama, torpor/pause: llama.cpp, torpor/places: "2"}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: llama}}
  template:
    metadata: {labels: {app: llama}}
    spec:
      volumes: [{name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}]
      containers:
        - name: server
          image: REGISTRY/llama.cpp
          args: [--host, 0.0.0.0, --models-dir, /models/llama]
          volumeMounts: [{name: models, mountPath: /models}]
          readinessProbe: {httpGet: {path: /health, port: 8080}}
          resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mistral
  labels: {torpor/enabled: "true"}
  annotations: {torpor/model: mistral, torpor/pause: llama.cpp, torpor/places: "2"}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: mistral}}
  template:
    metadata: {labels: {app: mistral}}
    spec:
      volumes: [{name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}]
      containers:
        - name: server
          image: REGISTRY/llama.cpp
          args: [--host, 0.0.0.0, --models-dir, /models/mistral]
          volumeMounts: [{name: models, mountPath: /models}]
          readinessProbe: {httpGet: {path: /health, port: 8080}}
          resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: phi
  labels: {torpor/enabled: "true"}
  annotations: {torpor/model: phi, torpor/pause: llama.cpp, torpor/places: "2"}
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector: {matchLabels: {app: phi}}
  template:
    metadata: {labels: {app: phi}}
    spec:
      volumes: [{name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}]
      containers:
        - name: server
          image: REGISTRY/llama.cpp
          args: [--host, 0.0.0.0, --models-dir, /models/phi]
          volumeMounts: [{name: models, mountPath: /models}]
          readinessProbe: {httpGet: {path: /health, port: 8080}}
          resources: {limits: {nvidia.com/gpu: 1}}
