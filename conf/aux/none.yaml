sessions: null
