FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY mcp_gateway mcp_gateway
RUN python -m venv /opt/gateway && /opt/gateway/bin/pip install --quiet --no-cache-dir ".[traces]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home gateway && install -d -o gateway /var/log/mcp-gateway
COPY --from=build /opt/gateway /opt/gateway
ENV PATH=/opt/gateway/bin:$PATH
# A number, so that Kubernetes can see that it is not root.
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=20s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["mcp-gateway"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000", "--log-format", "json", "-c", "/etc/mcp-gateway/gateway.toml"]
