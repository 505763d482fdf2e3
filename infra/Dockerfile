FROM python:3.12-slim

WORKDIR /src
COPY pyproject.toml requirements.txt README.md ./
COPY streams streams
COPY models models
RUN pip install --no-cache-dir --constraint requirements.txt . \
    && useradd --create-home earsight \
    && install --directory --owner earsight --mode 700 /data

USER earsight
ENV EARSIGHT_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
ENTRYPOINT ["earsight"]
CMD ["--help"]
