# Airflow, PostgreSQL, Dask and an S3 server on one machine. See docs/deploying.md.
name: tagatlas

x-image: &image
  image: tagatlas
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-airflow: &airflow
  <<: *image
  volumes: ["airflow-logs:/opt/airflow/logs"]
  depends_on:
    airflow-init: {condition: service_completed_successfully}

x-airflow-settings: &airflow-settings
  AIRFLOW__CORE__EXECUTOR: LocalExecutor
  AIRFLOW__CORE__PARALLELISM: "8"
  AIRFLOW__CORE__LOAD_EXAMPLES: "False"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api-server:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run infra/make_secrets.py}
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run infra/make_secrets.py}@postgres:5432/airflow
  # The API server is slow to answer its first task. On a busy machine, the default of 5 s would fail that task.
  AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "120"
  AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_API_SECRET_KEY:?run infra/make_secrets.py}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run infra/make_secrets.py}

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run infra/make_secrets.py}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run infra/make_secrets.py}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/make_secrets.py}
      BUDGET_PASSWORD: ${BUDGET_PASSWORD:?run infra/make_secrets.py}
    volumes:
      - postgres:/var/lib/postgresql
      - ./budget.sql:/docker-entrypoint-initdb.d/budget.sql:ro
    healthcheck:
      # Over TCP, which is closed until the image has run budget.sql.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=airflow]
      interval: 5s
      start_period: 2m

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      # Master, volume server and filer ask for no key, so only the S3 gateway listens outside the container.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      # By default, what `forget` deletes stays on the disk until 30% of its volume is garbage.
      - -master.garbageThreshold=1e-9
      - -volume.max=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 2m

  s3-bucket:
    <<: *image
    restart: "no"
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('tagatlas', exist_ok=True)"]
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

  dask-scheduler:
    <<: *image
    command: [dask, scheduler, --host=0.0.0.0, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:0"]
    environment:
      # It would drop copies of the model, which then have to be sent again.
      DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START: "False"
    networks: [compute]

  dask-worker:
    <<: *image
    command:
      - dask
      - worker
      - tcp://dask-scheduler:8786
      - --nthreads=1
      # Dask's own limit for one thread is the machine's memory divided by its cores, whatever the number of workers.
      - --memory-limit=0
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    deploy: {replicas: 2}
    networks: [compute]
    depends_on: [dask-scheduler]

  airflow-init:
    <<: *airflow
    restart: "no"
    command: [sh, -c, airflow db migrate && airflow pools import dags/tagatlas_pools.json]
    environment: *airflow-settings
    depends_on:
      postgres: {condition: service_healthy}

  airflow-api-server:
    <<: *airflow
    command:
      - sh
      - -c
      # Without this file, Airflow makes up a password and prints it in the log.
      - >-
        printf '{"admin": "%s"}' "$$AIRFLOW_ADMIN_PASSWORD" > simple_auth_manager_passwords.json.generated
        && exec airflow api-server --host=0.0.0.0 --port=8080
    environment:
      <<: *airflow-settings
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin  # A name and a role.
      AIRFLOW_ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?run infra/make_secrets.py}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/monitor/health')"]
      interval: 10s
      start_period: 5m

  airflow-dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    environment: *airflow-settings

  # Tasks run here, so this is the one service with the keys to Flickr and to the store.
  airflow-scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    env_file: tagatlas.env
    environment:
      <<: [*airflow-settings, *s3-client]
      TAGATLAS_STORE__URL: s3://tagatlas/store
      TAGATLAS_COMPUTE__SCHEDULER: tcp://dask-scheduler:8786
      TAGATLAS_FLICKR__BUDGET_URL: postgresql://budget:${BUDGET_PASSWORD:?run infra/make_secrets.py}@postgres:5432/budget
    networks: [default, compute]
    depends_on:
      airflow-api-server: {condition: service_healthy}
      s3-bucket: {condition: service_completed_successfully}
      dask-worker: {condition: service_started}

networks:
  # Dask runs any code that it is sent. From here it reaches neither the store, the database nor the internet.
  compute: {internal: true}

volumes:
  airflow-logs:
  postgres:
  s3:
