from haltpoint.adapters.registry import ADAPTERS
from haltpoint.languages import registry as languages
from haltpoint.runners.registry import RUNNERS, runners_of


def test_what_the_registries_say_without_loading_a_class_is_true_of_it():
    known = list(languages.LANGUAGES)

    assert list(ADAPTERS) == [each.name for each in ADAPTERS.values()]
    assert list(languages.LANGUAGES.names) == [each.name for each in known]
    assert list(languages.FOLLOWED) == [each for each in known if each.collector]
    assert languages.served_by(ADAPTERS["browser"])[0].adapters == languages.PAGE_ADAPTERS
    for language in known:
        assert runners_of(language) == [each for each in RUNNERS if issubclass(language, each.language)]
