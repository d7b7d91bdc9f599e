name: lessr
