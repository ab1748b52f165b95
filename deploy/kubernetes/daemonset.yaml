# Labels each GPU node through Node Feature Discovery, which must be installed.
# The pod takes no GPU and has no privileges: it reads procfs and sysfs.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuwhy
  labels:
    app.kubernetes.io/name: gpuwhy
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuwhy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuwhy
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 5
      # NVIDIA's vendor id, as the GPU Operator's settings and the default ones label it.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: feature.node.kubernetes.io/pci-10de.present
                    operator: Exists
              - matchExpressions:
                  - key: feature.node.kubernetes.io/pci-0302_10de.present
                    operator: Exists
              - matchExpressions:
                  - key: feature.node.kubernetes.io/pci-0300_10de.present
                    operator: Exists
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: gpuwhy
          # Build it from the Dockerfile beside this file, and name your registry here.
          image: registry.example.com/gpuwhy:0.1.0
          command:
            - sh
            - -c
            - |
              trap 'exit 0' TERM
              while true; do
                gpuwhy probe --all-gpus --feature-file /features.d/gpuwhy --json
                sleep 300 & wait
              done
          resources:
            requests: { cpu: 5m, memory: 32Mi }
            limits: { memory: 128Mi }
          securityContext:
            runAsUser: 0 # root owns the folder of feature files
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: features
              mountPath: /features.d
      volumes:
        - name: features
          hostPath:
            path: /etc/kubernetes/node-feature-discovery/features.d
            type: DirectoryOrCreate
