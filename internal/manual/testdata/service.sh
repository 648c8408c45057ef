counterfoil init >log.pub
