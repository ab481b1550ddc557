# From the repository's root: docker build -f deploy/Dockerfile -t warpwatch .
# Debian, since hyperscan and RE2 need wheels built for glibc.
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY bot bot
RUN python -m venv /opt/warpwatch \
    && /opt/warpwatch/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /data --shell /usr/sbin/nologin warpwatch
COPY --from=build /opt/warpwatch /opt/warpwatch
ENV PATH=/opt/warpwatch/bin:$PATH HOST=0.0.0.0 PORT=8080 PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# The SQLite database and the settings file are here, unless DATABASE_URL or WARPWATCH_ENV_FILE is set.
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT']), timeout=5); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["warpwatch"]
CMD ["serve"]
