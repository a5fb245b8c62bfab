# One run on Kubernetes, with KubeRay 1.6 or later. Fill in each REPLACE; see docs/clusters.md.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: synthgrid, namespace: synthgrid}
spec:
  entrypoint: synthgrid run /study/spec.yaml --out s3://REPLACE/results --address auto
  backoffLimit: 2  # Each try gets a new cluster, and resumes.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 300}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}  # It runs the driver, and no cells.
      template:
        spec:
          serviceAccountName: synthgrid-head  # Only the head needs the bucket.
          containers:
            - name: ray-head
              image: &image REPLACE/synthgrid:0.1.0  # Built from examples/Dockerfile.
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: study, mountPath: /study, readOnly: true}
          volumes:
            - {name: study, configMap: {name: study}}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 64
        rayStartParams: {}
        template:
          spec:
            automountServiceAccountToken: false
            containers:
              - name: ray-worker
                image: *image
                resources:
                  limits: {cpu: "30", memory: 110Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            automountServiceAccountToken: false
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                resources:
                  limits: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
---
# Only this namespace's pods and KubeRay's operator may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: synthgrid, namespace: synthgrid}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
