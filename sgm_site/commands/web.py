import argparse
import os
import shutil

from sgm_site.installation.home import Home


def port_number(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError("a port is a number from 1 to 65535")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=port_number, default=8000, help="the port to listen on (default: 8000)")
    parser.add_argument(
        "--processes",
        type=int,
        # SGM_WEB_PROCESSES: The processes of a web server. Each has its own database connections and copy of the model.
        default=os.environ.get("SGM_WEB_PROCESSES") or min(os.cpu_count() or 1, 4),
        help="default: SGM_WEB_PROCESSES, or one per core up to 4",
    )


def run(options: argparse.Namespace) -> None:
    import uvicorn
    from django.conf import settings

    from sgm_site.installation.startup import set_up_server

    # Before anything imports the metrics library, which then keeps each process's figures in a file there.
    figures = Home.from_environment().folder("run") / f"metrics-{options.host}-{options.port}"
    shutil.rmtree(figures, ignore_errors=True)
    figures.mkdir()
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(figures)
    set_up_server()
    uvicorn.run(
        "sgm_site.asgi:application",
        host=options.host,
        port=options.port,
        workers=options.processes,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # its lines would hold query strings; RequestChecks logs requests instead
        proxy_headers=bool(settings.SGM_PUBLIC_URL),
        forwarded_allow_ips=settings.SGM_TRUSTED_PROXIES,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
        timeout_worker_healthcheck=60,
    )
