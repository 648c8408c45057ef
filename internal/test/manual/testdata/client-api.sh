needs python3
export PYTHONPATH=$REPO/clients/python/src PYTHONDONTWRITEBYTECODE=1
