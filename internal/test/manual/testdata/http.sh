counterfoil init >log.pub
counterfoil token create billing --role agent >billing.token
serve
