# Heatsink as a sidecar: the app talks to 127.0.0.1:6380. Needs Kubernetes 1.29 or later.
# Build the Dockerfile, push the image, put its name and your app's below, and then:
#   kubectl create secret generic heatsink \
#     --from-literal=HEATSINK_UPSTREAM=redis://redis:6379 \
#     --from-literal=HEATSINK_ADMIN_TOKEN="$(openssl rand -hex 24)"
#   kubectl apply -f config/kubernetes.yaml
#   kubectl exec -it deploy/app -c heatsink -- heatsink top
apiVersion: v1
kind: ConfigMap
metadata:
  name: heatsink
data:
  heatsink.yaml: |
    hotKeys:
      - match: "config:*"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: { app: app }
  template:
    metadata:
      labels: { app: app }
    spec:
      # An init container that keeps running starts before the app, and is stopped only after it.
      initContainers:
        - name: heatsink
          image: registry.example.com/heatsink:0.1.0
          restartPolicy: Always
          env:
            - { name: HEATSINK_LISTEN, value: "127.0.0.1:6380" }
            - { name: HEATSINK_CONFIG, value: /etc/heatsink/heatsink.yaml }
          envFrom:
            - secretRef: { name: heatsink }
          ports:
            - { name: heatsink-admin, containerPort: 9380 }
          # Not /readyz: while Redis is down, that would take every pod of the app out of service.
          startupProbe:
            httpGet: { path: /healthz, port: 9380 }
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: 9380 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 192Mi }
            # Room for the cache and for maxBuffered, which is 1 GB unless it is set.
            limits: { memory: 1536Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: heatsink-config, mountPath: /etc/heatsink, readOnly: true }
            - { name: heatsink-home, mountPath: /home/node }
      containers:
        - name: app
          image: registry.example.com/app:1
          env:
            - { name: REDIS_URL, value: "redis://127.0.0.1:6380" }
      volumes:
        - { name: heatsink-config, configMap: { name: heatsink } }
        - { name: heatsink-home, emptyDir: {} }
