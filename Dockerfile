FROM python:3.11-slim

# PyPI's build of PyTorch for x86-64 brings gigabytes of CUDA that SGM never uses. To leave them out, pass the
# address of PyTorch's index of CPU builds.
ARG TORCH_INDEX_URL=""
RUN if [ -n "$TORCH_INDEX_URL" ]; then pip config set global.extra-index-url "$TORCH_INDEX_URL"; fi

COPY . /source
RUN grep == /source/requirements.txt > /source/pins.txt \
    && pip install --no-cache-dir --constraint /source/pins.txt /source \
    && rm -r /source \
    && useradd --create-home sgm \
    && install -d -o sgm /home/sgm/cache /home/sgm/ledger

USER sgm
ENV SGM_CACHE=/home/sgm/cache PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT ["sgm"]
CMD ["web", "--host", "0.0.0.0"]
