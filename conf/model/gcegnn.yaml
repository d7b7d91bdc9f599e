name: gcegnn
