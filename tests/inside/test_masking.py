import pytest

from haltpoint.inside.masking import MASK, mask, mask_data, mask_value

RANDOM = "q7Zp2Lx9" + "Vb4Nk8Rw" + "3Ty6Hd1F" + "s5Gj0McE"
WORD = "hunter" + "2"
SHAPES = [
    "AKIA" + "Q7ZP2LX9VB4NK8RW",
    "ghp_" + RANDOM,
    "github_pat_" + RANDOM,
    "glpat-" + RANDOM,
    "xoxb-" + "1234567890-" + RANDOM,
    "sk_live_" + RANDOM,
    "sk-" + "proj-" + RANDOM,
    "AIza" + RANDOM,
    "hf_" + RANDOM,
    "eyJ" + "hbGciOiJIUzI1NiJ9." + RANDOM + "." + RANDOM,
]


@pytest.mark.parametrize("secret", SHAPES, ids=lambda secret: secret[:4])
def test_known_shape_is_masked_wherever_it_stands(secret):
    for place in ("{}", "İ got '{}', then", r"'line\n{}'"):
        assert mask(place.format(secret)) == place.format(MASK)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("connect(user='ada', password='{}')", WORD),
        ("password = '{}'", "two words"),
        ('{{"apiKey": "{}", "n": 1}}', WORD),
        (r'"{{\"client_secret\": \"{}\"}}"', WORD),
        ("password: str = '{}'", WORD),
        ("DB_PASSWORD={}\nHOME=/home/ada", WORD),
        ("DB_PASSWORD={} ./serve", "1234" + "5678"),
        ("mysql --password={}", "1234" + "5678"),
        ("password: {}", WORD),
        ("Server=db;Pwd={};Port=1", WORD),
        ("postgres://ada:{}@db/shop", "p@ss" + "word"),
        ("redis://:{}@db", WORD),
        ("GET /a?access_token={}&page=2", WORD),
        ("Authorization: Bearer {}", WORD),
        ("{{'Authorization': 'Basic {}'}}", "YWRh" + "Omh1bnRlcjI="),
        ("mysql --password {} -v", WORD),
        ("['run', '--token', '{}']", WORD),
        ("token='{}'", RANDOM),
        ("-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", f"{RANDOM}\n{RANDOM}=="),
        ("password='{}", "cut sho"),
    ],
)
def test_secret_is_masked_by_its_surroundings_which_are_kept(place, secret):
    masked = mask(place.format(secret))

    assert masked == place.format(MASK)
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Token(token='SELECT', key='name')",
        "token='very_long_identifier_name', key='getElementsByTagName'",
        "max_tokens=4096, token_count=17, primary_key='customer_id'",
        "cache_key='9b74c9897bac770ffc029102a200c5de'",
        "key='123e4567-e89b-12d3-a456-426614174000'",
        "password=None, secret='', has_password='yes'",
        "password = input('Password: ')",
        "password = os.environ['DB_PASSWORD']",
        "login(user, password=password)",
        "self.password = form.password",
        "if password == expected:",
        "def login(user: str, password: str) -> None:",
        "KeyError: 'password'",
        "Invalid password: too short",
        "PWD=/home/ada/shop",
        "SHOW_PASSWORD=1 MAX_TOKENS=4096 PASS=1200 --max-tokens 4096",
        "--- PASS: TestLogin2 (0.00s)",
        "tests/test_password.py::test_reset2 PASSED",
        'File "auth/password.py", line 12, in check',
        "author='Ada Lovelace', passed='yes', bypass='cache'",
        "postgres://ada:${PASSWORD}@db http://localhost:8080/users/@ada",
        "basic usage of the bearer token",
        "task-scheduler-for-long-running-jobs sk-learn-compatible-estimators",
    ],
)
def test_ordinary_debugging_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("name", "place", "secret"),
    [
        ("password", "'{}'", WORD),
        ("self.api_key", "b'{}'", WORD),
        ("os.environ['DB_PASSWORD']", "'{}'", WORD),
        ("password.strip()", "'{}'", WORD),
        ("password", '0x4006f4 "{}"', WORD),
        ("password", 'Some("{}")', WORD),
        ("passwords", "['{0}', '{0}']", WORD),
        ("token", "'{}'", RANDOM),
    ],
)
def test_value_is_masked_by_the_name_that_holds_it(name, place, secret):
    assert mask_value(name, place.format(secret)) == place.format(MASK)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("token", "'SELECT'"),
        ("key", "'name'"),
        ("tokens", "['SELECT', '*', 'FROM']"),
        ("password", "None"),
        ("password", "''"),
        ("len(password)", "7"),
        ("secret.name", "'database'"),
        ("password_file", "'/run/secrets/db'"),
        ("digest", repr(RANDOM)),
    ],
)
def test_ordinary_value_is_left_alone(name, value):
    assert mask_value(name, value) == value


def test_data_is_masked_by_keys_flags_and_variable_names_in_a_copy():
    def data(secret):
        return {
            "env": {"API_KEY": secret, "PORT": 80},
            "args": ["--password", secret, "--key", "name"],
            "variables": [{"name": "password", "value": f"'{secret}'"}, {"name": "token", "value": "'IF'"}],
        }

    original = data(WORD)

    assert mask_data(original) == data(MASK)
    assert original == data(WORD)


def test_entries_whose_keys_are_masked_stay_apart():
    masked = mask_data({SHAPES[0]: 1, SHAPES[1]: 2})

    assert [(key.startswith(MASK), item) for key, item in masked.items()] == [(True, 1), (True, 2)]


@pytest.mark.parametrize("piece", ["key", "token=", "key='", "://a:", "sk-", "eyJ-", "bearer ", "pass\\"])
def test_secret_is_found_after_long_repetitive_text(piece):
    assert mask(piece * 10_000 + "\n" + SHAPES[1]).endswith("\n" + MASK)


def test_a_kdnet_key_is_masked():
    assert mask("connect=net:port=50000,key=1.2.3.4") == "connect=net:port=50000,key=[masked]"
