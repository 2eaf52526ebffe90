FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/archive && /opt/archive/bin/pip install --no-cache-dir "/source[all]"

FROM python:3.11-slim
COPY --from=build /opt/archive /opt/archive
RUN useradd --create-home --uid 1000 archive && install -d -o archive -g archive -m 700 /archive
ENV PATH=/opt/archive/bin:$PATH ARCHIVE_DIR=/archive
USER archive
WORKDIR /archive
ENTRYPOINT ["archive"]
CMD ["--help"]
