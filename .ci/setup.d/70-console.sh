# The browser for the console's tests.
apt_install chromium
export COUNTERFOIL_CHROMIUM=/usr/bin/chromium
