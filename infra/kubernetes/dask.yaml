# A cluster for the Dask project's operator. See docs/deploying.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: tagatlas-dask
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: scheduler
          image: &image registry.example.com/tagatlas:0.1.0
          args: [dask, scheduler, --no-dashboard]
          env:
            # It would drop copies of the model, which then have to be sent again.
            - {name: DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START, value: "False"}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          securityContext: &unprivileged
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: tagatlas-dask
        dask.org/component: scheduler
      # The operator looks both ports up by these names.
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: worker
          image: *image
          # The operator sets DASK_WORKER_NAME and DASK_SCHEDULER_ADDRESS.
          args: [dask, worker, --name=$(DASK_WORKER_NAME), --nthreads=1, --memory-limit=0, --no-dashboard]
          resources:
            requests: {cpu: "1", memory: 5Gi}
          securityContext: *unprivileged
---
# Dask runs any code that it is sent, and asks for no password.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tagatlas-dask
spec:
  podSelector: &cluster
    matchLabels: {dask.org/cluster-name: tagatlas-dask}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: *cluster
        - podSelector:
            matchLabels: {tier: airflow, component: scheduler}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
  egress:
    - to:
        - podSelector: *cluster
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
