# Values for the Airflow project's Helm chart, version 1.22.0. See docs/deploying.md.
defaultAirflowRepository: registry.example.com/tagatlas
defaultAirflowTag: "0.1.0"
airflowVersion: "3.4.1"

# Tasks are thin and Dask does the heavy work, so they run in the scheduler's pod.
executor: LocalExecutor
allowPodLaunching: false
redis: {enabled: false}
statsd: {enabled: false}
triggerer: {enabled: false}

# Both of these come with a well-known password.
postgresql: {enabled: false}
createUserJob: {enabled: false}

data:
  metadataSecretName: tagatlas-database

# The chart would make up new signing keys at each upgrade.
enableBuiltInSecretEnvVars:
  AIRFLOW__CORE__FERNET_KEY: false
  AIRFLOW__API__SECRET_KEY: false
  AIRFLOW__API_AUTH__JWT_SECRET: false
secret:
  - {envName: AIRFLOW__CORE__FERNET_KEY, secretName: tagatlas-secrets, secretKey: AIRFLOW_FERNET_KEY}
  - {envName: AIRFLOW__API__SECRET_KEY, secretName: tagatlas-secrets, secretKey: AIRFLOW_API_SECRET_KEY}
  - {envName: AIRFLOW__API_AUTH__JWT_SECRET, secretName: tagatlas-secrets, secretKey: AIRFLOW_JWT_SECRET}
  - {envName: AIRFLOW_ADMIN_PASSWORD, secretName: tagatlas-secrets, secretKey: AIRFLOW_ADMIN_PASSWORD}
  # Named one by one, so that no pod starts without them. Their defaults are files that would vanish with the pod.
  - {envName: TAGATLAS_STORE__URL, secretName: tagatlas-settings, secretKey: TAGATLAS_STORE__URL}
  - {envName: TAGATLAS_FLICKR__BUDGET_URL, secretName: tagatlas-settings, secretKey: TAGATLAS_FLICKR__BUDGET_URL}
extraEnvFrom: |
  - secretRef:
      name: tagatlas-settings
env:
  - {name: TAGATLAS_COMPUTE__SCHEDULER, value: "tcp://tagatlas-dask-scheduler:8786"}

config:
  core:
    parallelism: 8
    auth_manager: airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager
    simple_auth_manager_users: admin:admin  # A name and a role.
    execution_api_server_url: http://{{ .Release.Name }}-api-server:8080/execution/
  workers:
    # The API server is slow to answer its first task.
    execution_api_timeout: 120

migrateDatabaseJob:
  args: [sh, -c, airflow db migrate && airflow pools import dags/tagatlas_pools.json]

apiServer:
  args:
    - sh
    - -c
    # Without this file, Airflow makes up a password and prints it in the log.
    - >-
      printf '{"admin": "%s"}' "$AIRFLOW_ADMIN_PASSWORD" > simple_auth_manager_passwords.json.generated
      && exec airflow api-server
  service: {type: ClusterIP}

# The chart's own probes and log groomers call scripts that only Airflow's image has.
scheduler:
  livenessProbe: &scheduler-probe
    command: [airflow, jobs, check, --job-type=SchedulerJob, --local]
  startupProbe: *scheduler-probe
  logGroomerSidecar: &groomer
    args: [sh, -c, "while sleep 3600; do find logs -type f -mtime +15 -delete; done"]
  # An eviction would end the running tasks.
  safeToEvict: false
  resources:
    requests: {cpu: "1", memory: 3Gi}

dagProcessor:
  livenessProbe:
    command: [airflow, jobs, check, --job-type=DagProcessorJob, --local]
  logGroomerSidecar: *groomer

# With LocalExecutor this is the scheduler's volume, which holds the tasks' logs.
workers:
  celery:
    persistence: {size: 10Gi}
