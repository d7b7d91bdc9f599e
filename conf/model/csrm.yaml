name: csrm
