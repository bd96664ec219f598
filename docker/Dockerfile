# From the repository's root: docker build -f docker/Dockerfile -t seizu .
FROM python:3.13-slim-trixie AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/seizu \
    && /opt/seizu/bin/pip install --no-cache-dir -c constraints.txt '.[azure,e2b,vertex]'

FROM python:3.13-slim-trixie
RUN useradd --uid 10001 --user-group --home-dir /var/lib/seizu --no-create-home --shell /usr/sbin/nologin seizu \
    && install -d -o seizu -g seizu -m 700 /var/lib/seizu
COPY --from=build /opt/seizu /opt/seizu
ENV PATH=/opt/seizu/bin:$PATH SEIZU_DATA_DIR=/var/lib/seizu
USER 10001:10001
VOLUME /var/lib/seizu
EXPOSE 8000
CMD ["seizu", "serve", "--host=0.0.0.0"]
