from hypothesis import HealthCheck, settings

quick = settings(
    derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)


def named(dataset, facts):
    entities, relations = dataset.catalog.entities, dataset.catalog.relations
    return [(entities[head], relations[relation], entities[tail]) for head, relation, tail in facts]


def facts_of(dataset, *splits):
    return set(named(dataset, dataset.graph(*splits).facts))
